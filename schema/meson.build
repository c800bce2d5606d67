embed = find_program('embed.py')
generate = find_program('generate.py')
schema_sources = files('tables.c')

# A new description changes the JSON Schema, so naming that here has meson look for descriptions again.
descriptions = run_command(generate, 'descriptions', files('pipeline.schema.json'), check: true)
foreach name : ['step_registry.h', 'step_roles.h', 'step_settings.c', 'step_settings.h', 'step_table.c']
  schema_sources += configure_file(output: name, command: [generate, name], capture: true,
    input: ['generate.py'] + descriptions.stdout().strip().split('\n'))
endforeach

# In order. A released migration never changes: add another.
migrations = custom_target('migrations',
  input: ['migrations/001_initial.sql', 'migrations/002_loaders.sql'],
  output: 'migrations.c',
  command: [embed, 'migrations', '@OUTPUT@', '@INPUT@'])
