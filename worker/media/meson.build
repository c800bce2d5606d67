worker_sources += files(
  'audio/fft.c',
  'audio/mel.c',
  'audio/resampler.c',
  'audio/sound.c',
  'container/container.c',
  'container/matroska.c',
  'container/media_file.c',
  'image/codecs.c',
  'image/exif.c',
  'image/plane.c',
  'image/scratch.c',
  'image/stored_pixels.c',
  'image_formats/bmp.c',
  'image_formats/gif.c',
  'image_formats/png.c',
  'image_formats/pnm.c',
  'image_formats/webp.c',
  'jpeg/jpeg.c',
  'jpeg/jpeg_bits.c',
  'jpeg/jpeg_blocks.c',
  'jpeg/jpeg_huffman.c',
  'jpeg/jpeg_pixels.c',
  'jpeg/jpeg_progressive.c',
  'jpeg/jpeg_scan.c',
  'jpeg/jpeg_script.c',
  'not_built.c',
  'portable_math.c',
  'resample/resample.c',
  'resample/resample_weights.c',
  'video/yuv.c',
)
worker_deps += [dependency('libjpeg'), dependency('libpng'), dependency('libwebp'), dependency('libwebpdemux')]
worker_deps += cc.find_library('gif', has_headers: 'gif_lib.h')

# One source for every width of vector: see vectors/widths.h.
vector_widths = {
  'x86_64': {'128': [], '256': ['-mavx2'], '512': ['-mavx512bw', '-mavx512vbmi']},
  'aarch64': {'128': []},
}
foreach bits, flags : {'0': []} + vector_widths.get(host_machine.cpu_family(), {})
  worker_deps += declare_dependency(link_with: static_library('vectors-' + bits,
    'jpeg/jpeg_kernels.c', 'vectors/hash.c', bits == '0' ? 'resample/kernels.c' : 'resample/kernels_vector.c',
    c_args: ['-DVECTOR_BITS=' + bits, flags], dependencies: [common, dependency('libjpeg')], pic: true))
endforeach

# Plain loops that compilers vectorize for any CPU, once they may try hard. No result changes by that.
worker_deps += declare_dependency(link_with: static_library('pixel-loops',
  'colour/adjust.c', 'colour/blur.c', 'colour/histogram.c', 'colour/normalization.c', 'colour/rgb_floats.c',
  'colour/warp.c',
  'image_formats/png_rows.c',
  c_args: '-fno-trapping-math', override_options: get_option('optimization') == '2' ? ['optimization=3'] : [],
  dependencies: [common, dependency('libisal'), dependency('libpng')], pic: true))

# These are loaded on first use and never linked, so the build needs only their headers, and can do without.
media_libraries = configuration_data()
foreach name, library : {
  'SNDFILE': {'package': 'sndfile', 'version': '>= 1.0.29', 'sources': ['audio/sndfile_reader.c']},
  'MPG123': {'package': 'libmpg123', 'version': '>= 1.27', 'sources': ['audio/mp3_reader.c']},
  'TIFF': {'package': 'libtiff-4', 'version': '>= 4.5', 'sources': ['image_formats/tiff.c']},
  'AVIF': {'package': 'libavif', 'version': '>= 0.11', 'sources': ['image_formats/avif.c']},
}
  found = dependency(library['package'], version: library['version'], method: 'pkg-config', required: get_option('media'))
  media_libraries.set10('HAS_' + name, found.found())
  if found.found()
    worker_sources += files(library['sources'])
    worker_deps += found.partial_dependency(compile_args: true)
  elif get_option('media').auto()
    warning('Without', library['package'], library['version'], 'some images, sound or video cannot be decoded: see docs/guides/media.md')
  endif
endforeach

# The same for FFmpeg, of which a build may serve several versions: see container/ffmpeg_versions.h.
ffmpeg_headers = []
foreach folder : get_option('ffmpeg_headers')
  ffmpeg_headers += declare_dependency(compile_args: '-isystem' + folder)
endforeach
if ffmpeg_headers.length() == 0
  found = dependency('libavformat', version: '>= 59.27', method: 'pkg-config', required: get_option('media'))
  if found.found()
    ffmpeg_headers += found.partial_dependency(compile_args: true)
  elif get_option('media').auto()
    warning('Without libavformat >= 59.27, video and the sound in it cannot be decoded')
  endif
endif
ffmpeg_versions = []
foreach headers : ffmpeg_headers
  major = cc.get_define('LIBAVFORMAT_VERSION_MAJOR', prefix: '#include <libavformat/version.h>', dependencies: headers)
  ffmpeg_versions += 'VERSION(@0@)'.format(major)
  worker_deps += declare_dependency(link_with: static_library('ffmpeg-' + major,
    'audio/ffmpeg_reader.c', 'container/demuxer.c', 'container/ffmpeg.c', 'container/ffmpeg_entry.c',
    'video/clip_decoder.c', 'video/encoded_clip.c', 'video/timeline.c', 'video/video.c',
    dependencies: [common, headers], pic: true))
endforeach
if ffmpeg_headers.length() > 0
  worker_sources += files('container/ffmpeg_versions.c')
endif
media_libraries.set10('HAS_FFMPEG', ffmpeg_headers.length() > 0)
media_libraries.set('FFMPEG_VERSIONS(VERSION)', ' '.join(ffmpeg_versions))
media_libraries.set10('IS_IN_PYTHON_PACKAGE', get_option('python'))
configure_file(output: 'libraries.h', configuration: media_libraries)
