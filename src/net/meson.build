# It is loaded at run time, which a static program cannot do.
libcurl = dependency('libcurl', version: '>=7.66', include_type: 'system',
  required: get_option('network').disable_auto_if(get_option('static')))
sources += files('http.c', libcurl.found() ? 'client.c' : 'absent.c')
if libcurl.found()
  libraries += libcurl.partial_dependency(compile_args: true, includes: true)
endif
