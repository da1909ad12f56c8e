import { body, muted, panel } from "../components/blocks.js";
import { field, form, input } from "../components/forms.js";
import { logo } from "../components/frame.js";
import { problem } from "../components/notices.js";
import { h } from "../lib/dom.js";
import { prose } from "../lib/format.js";

/** @param {(token: string) => Promise<void>} enter @param {Error} [error] */
export function signInPage(enter, error) {
  const token = input({ type: "password", required: true });
  const trouble = error && problem(error);
  const submit = () => {
    trouble?.remove();
    return enter(token.value.trim());
  };
  return h(
    "main",
    { class: "gate" },
    panel(
      body(
        logo(),
        h("h1", {}, "Sign in to Prestage"),
        muted(prose("Open the link that `prestage serve` printed on its first start, or paste a token.")),
        trouble,
        form({ submit, action: "Sign in" }, field("Token", token, prose("`prestage token create` makes one."))),
      ),
    ),
  );
}
