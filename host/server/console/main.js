import { muted } from "./components/blocks.js";
import { dialog } from "./components/dialog.js";
import { applyTheme, frame } from "./components/frame.js";
import { route } from "./components/router.js";
import { toasts } from "./components/toast.js";
import { forgetSession, hasSession, openSession } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { identify, me } from "./lib/session.js";
import { agentPage } from "./pages/agent.js";
import { auditPage } from "./pages/audit.js";
import { automationsPage } from "./pages/automations.js";
import { environmentPage } from "./pages/environment.js";
import { launchPage } from "./pages/launch.js";
import { launcherPage } from "./pages/launcher.js";
import { launchesPage } from "./pages/launches.js";
import { newProjectPage } from "./pages/new-project.js";
import { pluginsPage } from "./pages/plugins.js";
import { profilePage } from "./pages/profile.js";
import { profilesPage } from "./pages/profiles.js";
import { projectsPage } from "./pages/projects.js";
import { repositoryPage } from "./pages/repository.js";
import { secretsPage } from "./pages/secrets.js";
import { setupInputsPage } from "./pages/setup-inputs.js";
import { setupRunPage } from "./pages/setup-run.js";
import { signInPage } from "./pages/sign-in.js";
import { snapshotsPage } from "./pages/snapshots.js";
import { tokensPage } from "./pages/tokens.js";

const PAGES = {
  "": launcherPage,
  "launch/:scope": launcherPage,
  launches: launchesPage,
  "launches/:id": launchPage,
  projects: projectsPage,
  "new-project": newProjectPage,
  "projects/:scope/agent": agentPage,
  "projects/:scope/environment": environmentPage,
  "projects/:scope/setup": setupInputsPage,
  "setups/:id": setupRunPage,
  "settings/:scope/profiles": profilesPage,
  "settings/:scope/profiles/:name": profilePage,
  "settings/:scope/new-profile": profilePage,
  "settings/:scope/secrets": secretsPage,
  "settings/:scope/repository": repositoryPage,
  automations: automationsPage,
  snapshots: snapshotsPage,
  plugins: pluginsPage,
  tokens: tokensPage,
  audit: auditPage,
};

/** @type {AbortController | null} */
let session = null;

/** @param {Error} [error] */
function askToSignIn(error) {
  session?.abort();
  session = null;
  fill(toasts);
  document.title = "Sign in · Prestage";
  fill(document.body, signInPage(enter, error)).querySelector("input")?.focus();
}

/** @param {string | null} token */
async function enter(token) {
  if (token) await openSession(token);
  session?.abort();
  session = null;
  await identify();
  session = new AbortController();
  const main = h("main");
  fill(document.body, frame(main, session.signal), toasts);
  await route(PAGES, main, session.signal);
}

/** A sign-in link's token leaves the address bar and the tab's history at once. */
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) history.replaceState(null, "", "#/");
  return token;
}

/** @param {string | null} token */
async function arrive(token) {
  if (hasSession()) await enter(null).catch(askToSignIn);
  else if (!token) askToSignIn();
  if (!token) return;
  if (!session) return enter(token).catch(askToSignIn);
  // A stranger's link must not move someone, unawares, into a scope that the stranger controls.
  dialog(
    { title: "Switch to this link's token?", action: "Switch", submit: () => enter(token) },
    muted(`You are signed in as ${me.name}. Switch only if you know who sent the link.`),
  );
}

addEventListener("signedout", () => {
  forgetSession();
  if (session) askToSignIn();
});
addEventListener("hashchange", () => {
  const token = takeToken();
  if (token) arrive(token);
});

applyTheme();
arrive(takeToken());
