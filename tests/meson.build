criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif

subdir('support')
if get_option('b_sanitize') == 'thread' # Criterion cannot start under it, and the rest has one thread
  subdir_done()
endif

if meson.is_cross_build()
  criterion = declare_dependency(dependencies: criterion, sources: 'arm64/emulated_exec.c')
endif

# Each entry is [name, sources, dependencies].
unit_suites = []
foreach area : ['cli', 'core', 'image', 'jobserver', 'net', 'pipeline']
  subdir('unit' / area)
endforeach

# Criterion's parallel timeouts cancel one another, so meson runs the suites in parallel instead.
foreach suite : unit_suites
  test(suite[0], executable('test-' + suite[0], suite[1], dependencies: [criterion, suite[2]]),
    env: {'XDG_STATE_HOME': meson.current_build_dir() / 'state'}, # not the developer's own token
    args: ['-j1'], timeout: meson.is_cross_build() ? 1200 : 300)
endforeach

subdir('bench')
subdir('fuzz')
subdir('simulation')
