install_data('weft.bash', rename: 'weft',
  install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('_weft', install_dir: get_option('datadir') / 'zsh/site-functions')
