/** The parts of the server's answers that the console reads. /openapi.json has them whole. */
declare namespace Api {
  type Role = "view" | "launch" | "admin";
  type Choice = "default" | "none" | { named: string };

  interface Failure {
    code: string;
    message: string;
    hint: string | null;
  }
  interface Named {
    name: string;
    scope: string;
  }
  interface Place {
    file: string;
    line: number;
  }

  interface Token {
    id: string;
    name: string;
    role: Role;
    scope: string | null;
    created: string;
    expires: string | null;
  }
  interface AuditEntry {
    action: string;
    subject: string;
    scope: string | null;
    caller: Partial<Token>;
    time: string;
    outcome: string;
  }
  interface Project {
    scope: string;
    repositories: string[];
  }

  interface Profile extends Named {
    revision: number;
    marked: boolean;
    archived: boolean;
    default?: boolean;
  }
  interface SecretRef {
    name: string;
    variable: string;
    hosts?: string[];
  }
  interface Access {
    mode: "open" | "allowlist" | "none";
    allow?: string[];
  }
  interface Network {
    setup: Access;
    agent: Access;
  }
  interface Ceiling {
    scope: string;
    network: Network;
  }
  interface ProfileSettings {
    script: string;
    secrets: SecretRef[];
    timeout: { secs: number; nanos: number };
    on_failure: "continue" | "fail";
    allow_paths: string[];
    start: string | null;
    snapshot: boolean;
    watch: string[];
    image: string | null;
    network: Network;
  }
  interface ShownProfile extends Profile, ProfileSettings {
    saved: string;
    first: string | null;
  }
  interface Explanation {
    profile: Profile | null;
    reason: string;
  }
  interface Example {
    name: string;
    description: string;
    script: string;
  }

  interface Secret extends Named {
    from_command: boolean;
    shared: boolean;
    hosts: string[] | null;
    updated: string;
  }
  interface Variable extends Named {
    value: string | null;
    hosts: string[];
  }
  interface ChangedVariables {
    names: string[];
    reached: string[];
    unreached: string[];
    warnings: string[];
  }

  interface ShownAgent {
    agent: string[] | null;
    chosen_at: string | null;
    program: { version: string; installed: string } | null;
    key: string | null;
    signed_in: boolean;
    files: number;
    bytes: number;
  }

  interface Launch {
    id: string;
    status: "starting" | "ready" | "stopped" | "failed" | "removed";
    scope: string;
    created: string;
    repository: string | null;
    profile: string | null;
    image: string;
    backend: string;
    warm: boolean;
    warnings: string[];
    error: Failure | null;
    work: "none" | "pulled" | "unpulled" | "unknown";
  }
  /** An entry of the timeline, with the fields of its kind. */
  interface Event {
    seq: number;
    time: string;
    kind: string;
    text: string;
    [field: string]: any;
  }
  interface Outcome {
    result: "exited" | "timed_out" | "did_not_run" | "unknown";
    code?: number;
    reason?: string;
  }
  interface Call {
    command: string;
    shell: string;
    started: string;
    outcome: Outcome | null;
    duration_ms: number;
    notes: string[];
  }

  interface Scan {
    projects: ({ dir: string } & Record<"install" | "build" | "migrate" | "start" | "test" | "url", string | null>)[];
    services: (Place & { name: string; image: string | null; ports: number[] })[];
    variables: (Place & {
      name: string;
      kind: string;
      needs_person: boolean;
      supply: "person" | "generate" | "service" | "default" | "optional";
    })[];
    pins: (Place & { tool: string; version: string })[];
    warnings: (Partial<Place> & { message: string })[];
  }
  interface Need {
    name: string;
    store_as: "secret" | "variable";
    found: string;
    hosts: string[];
    optional: boolean;
  }
  interface SetupRun {
    id: string;
    status: "pending" | "running" | "needs_input" | "ready" | "failed";
    scope: string;
    created: string;
    missing: string[];
    needs: Need[];
    existing_profile: Named | null;
    launches: string[];
    log: { text: string; detail: string | null }[];
    proof: {
      kind: "page" | "answer" | "tests";
      url: string | null;
      title: string | null;
      signed_in: boolean;
      text: string;
    } | null;
    screenshot: string | null;
    profile: Named | null;
    warm: boolean;
    warnings: string[];
    error: Failure | null;
  }

  interface Automation extends Named {
    choice: Choice;
    agent: string[];
    schedule: { cron: string; time_zone: string | null } | null;
    webhook_secret: string | null;
  }
  interface Firing {
    time: string;
    trigger: string;
    status: string;
    launch: string | null;
    error: Failure | null;
  }
  interface Snapshot {
    id: string;
    project: string;
    profile: Profile;
    bytes: number;
    used: string;
    expires: string;
  }
  interface Plugin {
    scope: string | null;
    manifest: { name: string; version: string; description: string };
    detector: boolean;
    parser: object | null;
    policy: object | null;
  }
}
