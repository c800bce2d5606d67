unit_suites += [['flags', files('flags.c'), [common]]]

output_sources = files('../../../client/cli/read/digest.c', '../../../client/cli/interrupt.c',
  '../../../client/cli/read/jsonl.c', '../../../client/cli/output.c')
unit_suites += [['output_formats', files('output_formats.c') + output_sources, cli_deps]]
