embed = find_program('embed.py')
schema_sources = files('tables.c')
