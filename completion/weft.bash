# Completion of weft for bash. It reads weft's own help, so it follows the option tables.
# shellcheck shell=bash

_weft_offer() {
	mapfile -t COMPREPLY < <(compgen "$@")
}

_weft_offer_files() {
	compopt -o filenames 2>/dev/null
	_weft_offer -f -- "$1"
}

# Prints what the help calls an option's value, or nothing if it takes none.
_weft_value_of() {
	local help=$1 option=$2
	awk -v option="$option" '{ sub(/^ +/, ""); sub(/  .*/, "") }
		/^-/ && ($1 == option || $1 == option "," || $2 == option) && $NF !~ /^-/ { print $NF }
	' <<<"$help"
}

_weft_complete_value() {
	local value=$1 word=$2
	case $value in
	*'|'*) _weft_offer -W "$(tr '|' '\n' <<<"$value" | grep '^[a-z]')" -- "$word" ;;
	PID*) _weft_offer -W "$(cd /proc && echo [0-9]*)" -- "$word" ;;
	FILE | DIR | OUT | PATH | PAGE*) _weft_offer_files "$word" ;;
	esac
}

# The words from the given position on are a command to record.
_weft_complete_command() {
	local start=$1 word=$2
	if declare -F _command_offset >/dev/null; then
		_command_offset "$start"
	elif ((start == COMP_CWORD)); then
		_weft_offer -c -- "$word"
	else
		_weft_offer_files "$word"
	fi
}

_weft() {
	local weft=${COMP_WORDS[0]/#\~/$HOME} word=${COMP_WORDS[COMP_CWORD]} before=$((COMP_CWORD - 1))
	local help value i
	COMPREPLY=()
	if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
		_weft_offer -W "$("$weft" --help | awk '/^  [a-z]/ { print $1 }')" -- "$word"
		return
	fi
	help=$("$weft" help "${COMP_WORDS[1]}" 2>/dev/null) || return

	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_weft_complete_command $((i + 1)) "$word"
			return
		fi
	done

	# bash splits --option=value into three words.
	if [[ $word == = ]]; then
		word=
	elif [[ ${COMP_WORDS[before]} == = ]]; then
		((before--))
	fi
	value=$(_weft_value_of "$help" "${COMP_WORDS[before]}")
	if [[ $value ]]; then
		_weft_complete_value "$value" "$word"
	elif [[ $word == -* ]]; then
		_weft_offer -W "$(sed -nE 's/^  (-., | {4})(--[a-z-]+).*/\2/p' <<<"$help")" -- "$word"
	elif [[ ${help%%$'\n'*} =~ [a-z]+(\|[a-z]+)+ ]]; then
		_weft_complete_value "${BASH_REMATCH[0]}" "$word"
	else
		_weft_offer_files "$word"
	fi
}

complete -F _weft weft
