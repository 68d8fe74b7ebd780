# The viewer's files become C strings. Meson reconfigures when a file that it has read changes.
viewer_files = [
  'activity.js', 'catalog.js', 'chart.js', 'comparison.js', 'dom.js', 'flame_canvas.js',
  'flame_panel.js', 'flame_tree.js', 'format.js', 'history.js', 'history_comparison.js',
  'late_frames.js', 'main.js', 'memory.js', 'overview.js', 'period_form.js', 'pipeline.js',
  'services.js', 'source.js', 'spans.js', 'state.js', 'timeline.js', 'timeline_canvas.js',
  'viewer.css', 'wall_clock.js',
]
rows = ''
foreach name : viewer_files
  text = import('fs').read('../../web/viewer' / name)
  text = text.replace('\\', '\\\\').replace('"', '\\"').replace('?', '\\?').replace('\n', '\\n')
  rows += '{"' + name + '", "' + text + '"},'
endforeach
configure_file(output: 'viewer_files.h', configuration: {'VIEWER_FILES': rows})

sources += files(
  'outline.c', 'page.c', 'profile.c', 'span_steps.c', 'timeline.c', 'track.c', 'tracks.c',
)
