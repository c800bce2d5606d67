unit_suites += [['flags', files('flags.c'), [common]]]
