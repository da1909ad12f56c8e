# shellcheck shell=bash
while IFS= read -r ps_line; do
  if [[ $ps_line =~ ^([A-Za-z_][A-Za-z0-9_]*)=(.*) ]]; then
    export "${BASH_REMATCH[1]}=${BASH_REMATCH[2]}"
  elif [[ $ps_line =~ ^([A-Za-z_][A-Za-z0-9_]*)\<\<(.+) ]]; then
    ps_value=''
    while IFS= read -r ps_line && [[ $ps_line != "${BASH_REMATCH[2]}" ]]; do ps_value+=$'\n'$ps_line; done
    export "${BASH_REMATCH[1]}=${ps_value#$'\n'}"
  fi
done <"$PS_ENV"
while IFS= read -r ps_line; do PATH=${ps_line:+$ps_line:}$PATH; done <"$PS_PATH"
