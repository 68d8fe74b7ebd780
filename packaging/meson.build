data_folder = get_option('datadir')
manual_folder = data_folder / 'doc/sonde'
install_data('../README.md', install_dir: manual_folder)
install_subdir('../docs', install_dir: manual_folder)
install_subdir('../examples', install_dir: manual_folder)
install_data('agent.yaml', install_dir: manual_folder / 'packaging')
install_subdir('kubernetes', install_dir: manual_folder / 'packaging')
install_data('sonde-agent.service', install_dir: 'lib/systemd/system')

# These are made from what sonde prints, and a cross build cannot run it.
if not meson.is_cross_build()
  custom_target('man pages and completions',
    output: ['man1', 'sonde', '_sonde', 'sonde.fish'],
    command: [find_program('python3'), '-B', files('help/generate.py'), sonde, '@OUTDIR@'],
    depend_files: files(
      'help/completions.py',
      'help/help_text.py',
      'help/man_pages.py',
      'help/sonde.1.in',
      'help/sonde.bash.in',
      'help/sonde.fish.in',
      'help/sonde.zsh.in',
    ),
    install: true,
    install_dir: [
      get_option('mandir'),
      data_folder / 'bash-completion/completions',
      data_folder / 'zsh/site-functions',
      data_folder / 'fish/vendor_completions.d',
    ])
endif
