#!/usr/bin/env bash
# Lays out Debian's headless Chromium in one folder with its libraries, loader and fonts, so that it runs on any image.
set -euo pipefail
home=/opt/prestage-browser
stage=/var/tmp/browser$home

echo "::step::Download"
sudo apt-get update
sudo apt-get install --yes --no-install-recommends --download-only chromium-headless-shell fonts-liberation patchelf

echo "::step::Unpack"
# Nothing is installed: only the files are wanted, and of those only what the browser loads.
root=$(mktemp --directory)
printf '%s\0' /var/cache/apt/archives/*.deb | grep -zvE '/(libllvm|libz3|libgl1-mesa|lib(gtk|icu)|adwaita)[^/]*$' |
  xargs -0 -P "$(nproc)" -I {} dpkg-deb --extract {} "$root"
libraries=$(echo "$root"/{usr/,}lib/*-linux-gnu "$root"/usr/lib/*-linux-gnu/{pulseaudio,nss} | tr ' ' :)
mkdir -p "$stage"/{lib,fonts}
for from in "$root" ""; do
  cp -rn "$from"/usr/lib/chromium/. "$stage" 2>/dev/null || true
  cp -n "$from"/usr/share/fonts/truetype/{liberation,dejavu}/*.ttf "$stage/fonts" 2>/dev/null || true
  # NSS loads these by name.
  cp -n "$from"/usr/lib/*-linux-gnu/{,nss/}lib{softokn3,freebl*3,nssckbi}.so "$stage/lib" 2>/dev/null || true
done
program=$stage/chromium-headless-shell
LD_LIBRARY_PATH=$libraries:$stage ldd "$program" "$stage"/*.so "$stage"/lib/* |
  awk '$2 == "=>" && $3 ~ /^\// { print $3 }' | sort -u | grep -v "^$stage" | xargs cp -n --target-directory "$stage/lib"
patchelf=$(PATH=$root/usr/bin:$PATH command -v patchelf)
loader=$("$patchelf" --print-interpreter "$program")
cp "$loader" "$stage/lib"
"$patchelf" --set-interpreter "$home/lib/${loader##*/}" "$program"

alias_of() {
  printf "<alias binding=\"same\"><family>%s</family><prefer><family>Liberation $1</family></prefer></alias>\n" "${@:2}"
}
cat >"$stage/fonts.conf" <<CONFIG
<fontconfig>
<dir>$home/fonts</dir>
<cachedir prefix="xdg">fonts</cachedir>
$(alias_of Sans sans sans-serif system-ui Arial Helvetica)
$(alias_of Serif serif Times "Times New Roman")
$(alias_of Mono monospace Courier "Courier New")
<match><edit name="family" mode="append_last"><string>Liberation Sans</string></edit></match>
</fontconfig>
CONFIG
