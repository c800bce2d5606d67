embed = find_program('embed.py')
schema_sources = files('tables.c')

# In order. A released migration never changes: add another.
migrations = custom_target('migrations',
  input: ['migrations/001_initial.sql'],
  output: 'migrations.c',
  command: [embed, 'migrations', '@OUTPUT@', '@INPUT@'])
