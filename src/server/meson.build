# Debian has no static libraries for all that libmicrohttpd needs.
microhttpd = dependency('libmicrohttpd', include_type: 'system',
  required: get_option('http').disable_auto_if(get_option('static')))
if microhttpd.found()
  libraries += microhttpd
  sources += files('address.c', 'server.c')
else
  sources += files('absent.c')
endif
