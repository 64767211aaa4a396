#!/bin/sh
seq 200000 | fzf --filter 1234 | sort | cksum
