cli_sources += files('functions.c', 'machine.c', 'screen.c', 'table.c', 'top.c')

ncurses = dependency('ncursesw', include_type: 'system', required: get_option('ncurses'))
summary('terminal interface', ncurses.found())
cli_sources += files(ncurses.found() ? 'terminal.c' : 'terminal_absent.c')
