import { Problem, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { links } from "../lib/links.js";
import { button } from "./buttons.js";
import { refresh } from "./router.js";
import { done } from "./toast.js";

/** @param {Api.Named} profile */
export const profileLink = (profile) => h("a", { href: links.profile(profile) }, profile.name);

/** @param {Api.Profile} profile @param {() => boolean} isEdited */
export function archiveButton({ scope, name, archived }, isEdited = () => false) {
  const [verb, did] = archived ? ["Restore", "Restored"] : ["Archive", "Archived"];
  const act = async () => {
    if (isEdited())
      throw new Problem({ detail: "this profile has edits that are not saved", hint: "save or cancel them first" });
    done(`${did} ${name}`, (await post(path`scopes/${scope}/profiles/${name}/${verb.toLowerCase()}`)).warnings);
    await refresh();
  };
  return button(verb, act, { look: "quiet", name: `${verb} ${name}` });
}
