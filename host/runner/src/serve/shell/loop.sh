# shellcheck shell=bash disable=SC1090,SC1091,SC2034,SC2043,SC2046
# The persistent shell. Each line of its input names the pipes for one call, whose text is in a file. On its output it
# says r (ready), g (its folder is gone), s (a call has started) and each call's exit code, with a + if it has saved.
__prestage_save() {
  # A write can fail while memory is short.
  { builtin printf 'builtin cd -- %q || __prestage_said=g\n' "${PWD-/}" && builtin export -p; } >|"@DIR@/$1"
}
__prestage_said=r
if [[ -s @DIR@/state ]]; then
  builtin unset $(builtin compgen -e)
  builtin source "@DIR@/state"
  [[ -r @PROJECT_ENV_SCRIPT@ ]] && builtin source "@PROJECT_ENV_SCRIPT@" only-variables
fi >/dev/null </dev/null
builtin trap '{ __prestage_save last && builtin echo "# $$" >>"@DIR@/last"; } 2>/dev/null' EXIT
builtin shopt -s expand_aliases
builtin echo "$__prestage_said"
while IFS= builtin read -r __prestage_pipes; do
  builtin echo s
  # A stray `break` or `continue` leaves only this inner loop. The pipes are opened for reading too, so that a service
  # outlives the worker that reads them.
  for __prestage_said in 0; do
    builtin source "@DIR@/command" </dev/null 1<>"@DIR@/$__prestage_pipes.out" 2<>"@DIR@/$__prestage_pipes.err"
    __prestage_said=$?
  done
  if __prestage_save draft || __prestage_save draft; then __prestage_said=+$__prestage_said; fi
  builtin echo "$__prestage_said"
done
builtin trap - EXIT
