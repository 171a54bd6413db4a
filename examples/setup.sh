# shellcheck shell=bash
# The set-up that the scripts in examples/, tests/ and benchmarks/ share. All output goes to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${LAYERWISE_BUILD:-$root/build}
fashion=${LAYERWISE_FASHION_MNIST:-/usr/share/datasets/fashion-mnist}

# name | a program, a header or a file that shows it is there | Debian's package | conda-forge's
requirements="
library    | program make                    | make                  | make
library    | header xtensor                  | libxtensor-dev        | xtensor
library    | header xtensor-blas             | libxtensor-blas-dev   | xtensor-blas
library    | header xsimd                    | libxsimd-dev          | xsimd
library    | header openblas_config.h        | libopenblas-dev       | openblas
library    | header zlib.h                   | zlib1g-dev            | zlib
library    | header archive.h                | libarchive-dev        | libarchive
library    | header fast_float               | libfast-float-dev     | fast_float
library    | header nlohmann/json.hpp        | nlohmann-json3-dev    | nlohmann_json
library    | header png.h                    | libpng-dev            | libpng
datasets   | header unicode/normalizer2.h    | libicu-dev            | icu
datasets   | program pkg-config              | pkgconf               | pkg-config
datasets   | header jpeglib.h                | libjpeg-dev           | libjpeg-turbo
datasets   | header webp/demux.h             | libwebp-dev           | libwebp
datasets   | header tiffio.h                 | libtiff-dev           | libtiff
datasets   | header stb/stb_image.h          | libstb-dev            |
datasets   | header gmime-3.0                | libgmime-3.0-dev      |
datasets   | header libxml2                  | libxml2-dev           | libxml2-devel
datasets   | header libexif/exif-data.h      | libexif-dev           | libexif
datasets   | header zimg++.hpp               | libzimg-dev           | zimg
examples   | header CLI/CLI.hpp              | libcli11-dev          | cli11
tests      | header doctest/doctest.h        | doctest-dev           | doctest
benchmarks | header benchmark/benchmark.h    | libbenchmark-dev      | benchmark
onednn     | header oneapi/dnnl              | libdnnl-dev           | onednn
fashion    | file $fashion/t10k-labels-idx1-ubyte.gz | dataset-fashion-mnist |
"

is_there() {
  case $1 in
    program) command -v "$2" >/dev/null ;;
    file) [[ -e $2 ]] ;;
    header)
      local folder
      for folder in ${CONDA_PREFIX:+"$CONDA_PREFIX"/include} /usr/local/include /usr/include \
        /usr/include/*-linux-gnu* /usr/include/openblas; do
        [[ -e $folder/$2 ]] && return
      done
      return 1
      ;;
  esac
}

# The flag that gives Clang the standard library of g++, where it might find an older one.
gcc_library() {
  echo "--gcc-install-dir=$(dirname "$(g++ -print-libgcc-file-name)")"
}

# Prints the --cflags or --libs of the libraries of layerwise::datasets, one flag per line.
print_datasets_flags() {
  xargs pkg-config "$1" <"$root/include/layerwise/compiled/datasets_modules.txt" |
    xargs -n 1 | sed 's/^-I/-isystem/'
}

apt_install() {
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing with apt-get: $*"
  has_installed=yes
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
} >&2

# Installs what the named groups need and the machine lacks. Debian's compiler and CMake are too old.
require() {
  local group sign debian conda kind what missing=() from_conda=()
  if ! is_there program "${CXX:-c++}" || ! is_there program cmake; then
    echo "GCC 16 and CMake 4.4 are needed. With conda: conda install -c conda-forge gxx cmake"
    exit 1
  fi
  while IFS='|' read -r group sign debian conda; do
    [[ -n $group && " $* " == *" ${group// /} "* ]] || continue
    read -r kind what <<<"$sign"
    is_there "$kind" "$what" && continue
    missing+=("${debian// /}")
    from_conda+=("${conda// /}")
  done <<<"$requirements"
  ((${#missing[@]} > 0)) || return 0
  if command -v apt-get >/dev/null; then
    apt_install "${missing[@]}"
    return
  fi
  echo "These are missing (by their Debian names): ${missing[*]}"
  echo "With conda: conda install -c conda-forge ${from_conda[*]}"
  [[ " ${missing[*]} " != *" dataset-fashion-mnist "* ]] ||
    echo "Set LAYERWISE_FASHION_MNIST to a folder with Fashion-MNIST's four .gz files."
  exit 1
} >&2

# oneDNN is optional, so it is fetched only where that is easy and the processor gains by it.
require_fastest() {
  if grep -qs avx512_bf16 /proc/cpuinfo && command -v apt-get >/dev/null; then require onednn; fi
}

# build_part FOLDER OPTION [TARGET] builds in a folder of its own under $build.
build_part() {
  local settings=(-S "$root" -B "$build/$1" --log-level=WARNING "-D$2=ON"
    -DLAYERWISE_FASHION_MNIST="$fashion" ${CONDA_PREFIX:+"-DCMAKE_PREFIX_PATH=$CONDA_PREFIX"})
  # Configuring takes longer than a round of `label`, so it waits for a change or an installation.
  if [[ -n ${has_installed:-} || $(cat "$build/$1/settings" 2>/dev/null) != "${settings[*]}" ]]; then
    cmake "${settings[@]}"
    echo "${settings[*]}" >"$build/$1/settings"
  fi
  cmake --build "$build/$1" --parallel "$(getconf _NPROCESSORS_ONLN)" ${3:+--target "$3"}
} >&2
