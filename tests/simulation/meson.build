simulation_world = static_library('simulation',
  'data.c', 'disk.c', 'main.c', 'mixes.c', 'network.c', 'parcels.c', 'rival.c', 'scenarios.c', 'service.c',
  'trainers.c', 'workers.c', 'world.c',
  dependencies: common)
simulation_deps = [declare_dependency(link_whole: simulation_world), dispatcher, client_logic]
seeds = get_option('b_sanitize') == 'none' and not meson.is_cross_build() ? '1000' : '100'
test('simulation', executable('simulation', dependencies: simulation_deps), args: ['1', seeds], timeout: 600,
  priority: 1) # the longest goes first

# The simulation must also fail when it should. Each of these builds it with one file spoilt.
foreach bug : [
  ['deals-before-storing', 'dispatcher/machine/events/views.c', 's/? answer_once_stored : answer/? answer : answer/'],
  ['resumes-a-row-early', 'client/reading/splits/cutter.c', 's/rows - queued_split_rows_before/-1 + &/'],
  ['saves-an-earlier-place', 'client/reading/pass_rows.c', '/cutter_pin_place/d'],
  ['gives-up-for-ever', 'dispatcher/machine/events/endings.c', '/split_cut_in_half/d'],
  ['forgets-withheld-rows', 'client/reading/splits/split_fetches.c', 's/^ *put_off(/if (0) &/'],
  ['starves-a-job', 'dispatcher/machine/events/schedule.c', 's/busy == 1 ?/busy ?/'],
]
  spoilt = custom_target(input: '../..' / bug[1], output: bug[0] + '.c', command: ['sed', bug[2], '@INPUT@'],
    capture: true)
  test('simulation-catches-' + bug[0], executable(bug[0], spoilt, dependencies: simulation_deps),
    args: ['1', '5000'], should_fail: true, timeout: 600)
endforeach
