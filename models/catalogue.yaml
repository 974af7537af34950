# Every tracker's weights. `file` is shipped in this folder.
kestrel:
  file: kestrel.safetensors
  sha256: b5b4166a633d5b6c972702bc4fd3d24491b6a4a51e664b694991e7eb8b36b6c6
  terms: research only, because of its training data; see kestrel.md
kestrel-tiny:
  file: kestrel-tiny.safetensors
  sha256: a02e13908aba25bf306ccbeb534ab5d915332d62c047cb66029fd5a1e55b3354
  terms: research only, because of its training data; see kestrel-tiny.md
