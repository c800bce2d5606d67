# What the wheel is built with, and the libraries that it carries.
channels: [conda-forge]
dependencies:
  - gcc_impl_linux-64=14
  - sysroot_linux-64=2.28
  - python=3.11
  - auditwheel
  - meson-python>=0.18
  - ninja
  - numpy>=2
  - patchelf
  - pkg-config
  - python-build
  - wheel

  # ICU is 40 MB that Feedline has no use for. These builds do without it, and rule it out for SQLite.
  - libxml2-16=2.15.4=hbdfff7e_1 # for libarchive
  - libcurl=8.21.0=hcf29cc6_1

  - libarchive=*=lgpl* # the other build links LZO, which is under the GPL
  - lerc=4.0.0=h27087fc_0 # for libtiff; later builds need a newer libstdc++ than manylinux_2_28 promises
  - bzip2
  - expat
  - giflib=5
  - isa-l
  - jansson
  - libavif
  - libevent
  - libjpeg-turbo
  - liblzma-devel
  - libmsgpack-c
  - libpng
  - libsndfile
  - libsqlite
  - libtiff
  - libwebp-base
  - mpg123
  - nng
  - openssl=3
  - xxhash
  - zlib
  - zstd
