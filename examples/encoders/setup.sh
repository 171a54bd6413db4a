# shellcheck shell=bash disable=SC2154
# Installs ONNX Runtime, and downloads or exports the model that --encoder names. Source it after
# examples/setup.sh. All output goes to stderr.

encoder_tools=$build/encoder_tools
export ONNXRUNTIME_ROOT=${ONNXRUNTIME_ROOT:-$encoder_tools/runtime}

# create_environment NAME PACKAGE... installs conda-forge's packages under $encoder_tools, once.
create_environment() {
  local prefix=$encoder_tools/$1 installer
  [[ ! -e $prefix/.complete ]] || return 0
  installer=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "error: pretrained encoders need micromamba, mamba or conda, to install: ${*:2}"
    exit 1
  }
  echo "Installing from conda-forge into $prefix: ${*:2}"
  rm -rf "$prefix"
  "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${@:2}" || exit
  touch "$prefix/.complete"
} >&2

require_onnxruntime() {
  [[ $ONNXRUNTIME_ROOT != "$encoder_tools/runtime" ]] ||
    create_environment runtime 'onnxruntime-cpp=*=*cpu' xxhash
}

# request_reconfigure BUILD_DIRECTORY makes build_part configure again, if it found no runtime.
request_reconfigure() {
  # shellcheck disable=SC2034
  ! grep -qs 'ONNXRUNTIME_LIBRARY-NOTFOUND' "$1/CMakeCache.txt" || has_installed=yes
}

print_onnxruntime_flags() {
  printf -- '-isystem%s\n' "$ONNXRUNTIME_ROOT"/include{,/onnxruntime/core/session}
}

# has_graph DIRECTORY [--fast]
has_graph() {
  local names=(model) name
  [[ -z ${2:-} ]] || names=(model_fast model_quantized)
  for name in "${names[@]}"; do
    [[ ! -f $1/onnx/$name.onnx && ! -f $1/$name.onnx ]] || return 0
  done
  return 1
}

# install_encoder SOURCE DESTINATION [--fast] copies a model's configuration, and copies or exports
# its graph. The graph is moved into place last, so an interrupted call leaves none.
install_encoder() {
  local staging=$2.partial
  rm -rf "$staging" && mkdir -p "$staging/onnx" "$2/onnx"
  if has_graph "$1" "${3:-}"; then
    find -L "$1" -maxdepth 2 -type f -name 'model*.onnx*' -exec cp -t "$staging/onnx" {} +
  else
    create_environment export python pytorch-cpu 'torchvision=*=cpu*' transformers timm pip 'onnxruntime=*=*cpu'
    # conda-forge's onnxscript is too old for its PyTorch.
    "$encoder_tools/export/bin/python" -m pip install --quiet --no-compile 'onnxscript>=0.7'
    echo "Exporting $1 to ONNX"
    HF_HUB_OFFLINE=1 "$encoder_tools/export/bin/python" "$root/examples/encoders/export_onnx.py" \
      "$1" "$staging/onnx" ${3:+"$3"}
  fi
  # Existing files stay, since saved models hold their hash.
  (cd "$1" && find -L . -maxdepth 2 -type f -name '*.json') | while read -r file; do
    [[ -e $2/$file ]] || install -D -m 644 "$1/$file" "$2/$file"
  done
  find "$staging/onnx" -type f | sort -r | while read -r file; do
    [[ -e $2/onnx/${file##*/} ]] || mv "$file" "$2/onnx"
  done
  rm -r "$staging"
} >&2

# resolve_encoder MODEL [--fast] sets $encoder_directory to a directory that has MODEL's graph. It
# leaves any other MODEL unchanged, for the program to reject.
resolve_encoder() {
  local models=${XDG_CACHE_HOME:-$HOME/.cache}/layerwise/encoders source=$1 digest
  encoder_directory=$1
  if [[ -d $1 ]]; then
    ! has_graph "$@" && [[ -f $1/model.safetensors ]] || return 0
    digest=$(cd "$1" && find -L . -maxdepth 2 -type f -printf '%p %s %T@\n' | sort | sha256sum)
    encoder_directory=$models/local-${digest:0:16}
  elif [[ $1 =~ ^[[:alnum:]][[:alnum:]_.-]*/[[:alnum:]][[:alnum:]_.-]*$ && ! -e ${1%/*} ]]; then
    encoder_directory=$models/${1/\//--}
  else
    return 0
  fi
  ! has_graph "$encoder_directory" "${2:-}" || return 0
  if [[ ! -d $1 ]]; then
    create_environment hub python huggingface_hub
    source=$("$encoder_tools/hub/bin/python" "$root/examples/encoders/download.py" "$@")
  fi
  install_encoder "$source" "$encoder_directory" "${2:-}"
}

# Replaces the value of --encoder in the array `arguments` with a directory. Without that flag, it
# installs and downloads nothing.
prepare_encoder() {
  local index prefix fast=()
  [[ " ${arguments[*]} " != *" --fast-encoder "* ]] || fast=(--fast)
  for index in "${!arguments[@]}"; do
    if [[ ${arguments[index]} == --encoder=* ]]; then
      prefix=--encoder=
    elif ((index > 0)) && [[ ${arguments[index - 1]} == --encoder ]]; then
      prefix=
    else
      continue
    fi
    require_onnxruntime
    resolve_encoder "${arguments[index]#"$prefix"}" "${fast[@]}"
    arguments[index]=$prefix$encoder_directory
    request_reconfigure "$build/examples"
  done
}
