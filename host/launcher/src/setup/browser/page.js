// Runs in the page. It reports what is there, and judges nothing.

/** @param {Element} element */
const isShown = (element) => {
  const box = element.getBoundingClientRect();
  return box.width > 1 && box.height > 1 && element.checkVisibility({ visibilityProperty: true });
};

/**
 * The elements that match, also inside web components.
 * @param {string} selector
 * @param {Document | ShadowRoot} root
 * @returns {HTMLElement[]}
 */
const all = (selector, root = document) => [
  .../** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll(selector)),
  ...[...root.querySelectorAll("*")].flatMap((host) => (host.shadowRoot ? all(selector, host.shadowRoot) : [])),
];

/** @param {string} selector */
const shown = (selector) => all(selector).filter(isShown);

const passwordField = () => /** @type {HTMLInputElement | undefined} */ (shown("input[type=password]")[0]);

/** What a development server lays over a page that it could not build. */
const overlay = () => {
  const covers = all("*").filter((it) => /error-overlay|server-client-overlay/i.test(`${it.localName} ${it.id}`));
  const cover = covers.find(isShown);
  const inner = cover instanceof HTMLIFrameElement ? cover.contentDocument?.body : cover?.shadowRoot?.lastElementChild;
  return cover ? (/** @type {HTMLElement} */ (inner ?? cover).innerText ?? "") : null;
};

/**
 * @param {string} text
 * @param {string[]} values
 */
const blot = (text, values) => values.reduce((rest, value) => rest.replaceAll(value, "***"), text);

/* exported page */
const page = {
  /** @param {string[]} hidden */
  look(hidden) {
    /** @type {(text: string, length: number) => string} */
    const cut = (text, length) => blot(text, hidden).trim().slice(0, length).toWellFormed();
    const cover = overlay();
    const navigation = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
    const inComponents = all("*").flatMap((host) => [...(host.shadowRoot?.children ?? [])]);
    const parts = /** @type {HTMLElement[]} */ ([document.body, ...inComponents]);
    const text = parts.filter((part) => part?.checkVisibility()).map((part) => part.innerText ?? "");
    return {
      url: location.href,
      status: navigation[0]?.responseStatus ?? 0,
      content_type: document.contentType,
      loaded: document.readyState !== "loading",
      title: cut(document.title, 300),
      heading: cut(shown("h1, h2")[0]?.innerText ?? "", 300),
      text: cut(text.join("\n"), 20000),
      pictures: shown("img, canvas, video, iframe, input, textarea").length,
      has_scripts: document.scripts.length > 0,
      asks_for_password: passwordField() !== undefined,
      overlay: cover === null ? null : cut(cover, 2000),
    };
  },

  signInLink() {
    const links = /** @type {HTMLAnchorElement[]} */ (shown("a[href]"));
    return links.find((link) => /\b(log|sign)[ -]?(in|on)\b/i.test(link.innerText))?.href ?? null;
  },

  /** @param {"user" | "password"} which */
  focusField(which) {
    const password = passwordField();
    const fields = /** @type {HTMLInputElement[]} */ (shown("input"));
    const before = fields.slice(0, password ? fields.indexOf(password) : 0);
    const field = which === "password" ? password : before.findLast((it) => ["text", "email", "tel"].includes(it.type));
    field?.focus();
    field?.select();
    return field !== undefined;
  },

  submit() {
    const form = passwordField()?.form;
    const buttons = shown("button, input[type=submit]").filter((button) => !form || form.contains(button));
    const submits = buttons.find((button) => form && /** @type {HTMLButtonElement} */ (button).type === "submit");
    const button = submits ?? buttons.find((it) => /(log|sign)[ -]?(in|on)|continue|submit/i.test(it.innerText));
    return button ? button.click() : form?.requestSubmit();
  },

  /** @param {string[]} values */
  blotOut(values) {
    for (const element of values.length > 0 ? all("*") : []) {
      element.normalize();
      for (const node of element.childNodes) {
        if (node instanceof Text) node.data = blot(node.data, values);
      }
      const isField = element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
      if (isField && values.some((it) => element.value.includes(it))) element.value = blot(element.value, values);
    }
  },
};
