cli_sources = [
  'commands.c',
  'describe.c',
  'export.c',
  'interrupt.c',
  'jobserver/host.c',
  'jobserver/jobserver.c',
  'jobserver/logs.c',
  'jobserver/report.c',
  'jobserver/svg.c',
  'main.c',
  'output.c',
  'preview/annotations.c',
  'preview/clip_picture.c',
  'preview/contact_sheet.c',
  'preview/preview.c',
  'preview/spectrogram_picture.c',
  'progress.c',
  'python.c',
  'read/checkpoint_file.c',
  'read/digest.c',
  'read/jsonl.c',
  'read/read.c',
  'read/read_loop.c',
  'register.c',
  'remove.c',
  'session.c',
  'snapshot.c',
  'status/status.c',
  'status/status_text.c',
  'summary.c',
  'up/scaler.c',
  'up/supervisor.c',
  'up/up.c',
]
cli_deps = [common, dependency('libpng'), cc.find_library('resolv')] # resolv has the base64 encoder

# `feedline` runs the other programs from its own folder, so the build tree has them there too.
foreach program : documented_programs
  custom_target(program.name() + '-link', input: program, output: program.name(), build_by_default: true,
    command: ['ln', '--symbolic', '--force', '--relative', '@INPUT@', '@OUTPUT@'])
endforeach

documented_programs += executable('feedline', cli_sources, dependencies: [cli_deps, feedline],
  install: true, install_dir: bin_dir, install_rpath: program_rpath)

if not get_option('python') and meson.can_run_host_binaries()
  foreach program : documented_programs
    custom_target(output: program.name() + '.1', command: [program, '--generate', 'man'], capture: true,
      install: true, install_dir: get_option('mandir') / 'man1')
    custom_target(output: program.name() + '.bash', command: [program, '--generate', 'completion'],
      capture: true, install: true, install_dir: get_option('datadir') / 'bash-completion' / 'completions')
  endforeach
endif
