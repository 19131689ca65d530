// Type declarations for web/: the JSON fields of admin.proto that the page reads, and the page's
// own types.

type Content = Node | string | false | undefined | Content[];
type Query = Record<string, string | undefined>;
type View = (query: Query) => Content;

interface Responses {
  services: { services: string[] };
  status: StatusResponse;
  search: { entries: Entry[]; tree: JourneyNode[]; next_page_token: string };
  show: { entries: Entry[] };
  "dead-letters/list": { dead_letters: DeadLetter[]; next_page_token: string };
  "dead-letters/summary": { groups: DeadLetterGroup[] };
  replays: { replays: AuditRow[]; next_page_token: string };
  replay: ChangeResponse;
  discard: ChangeResponse;
  retry: ChangeResponse;
  reject: ChangeResponse;
  pause: ChangeResponse;
  resume: ChangeResponse;
}

interface EventFields {
  id: string;
  type: string;
  topic: string;
  key?: string;
}

interface StatusResponse {
  service: string;
  at: string;
  health: string;
  problems: string[];
  outbox_paused: boolean;
  replicas: ReplicaStatus[];
  outbox: Backlog[];
  handlers: Backlog[];
  held_keys: HeldKey[];
  outbox_dead_letters: number;
  inbox_dead_letters: number;
  delayed: number;
  receive_rate: number;
}

interface ReplicaStatus {
  host: string;
  version: string;
  started_at: string;
  live: boolean;
  relay: boolean;
  health: string;
  attached: string[];
}

interface Backlog {
  name: string;
  backlog: number;
  estimated: boolean;
  oldest_age?: string;
  held_keys: number;
  rate: number;
  paused: boolean;
  types: string[];
  topics: string[];
  attached_to: number;
}

interface HeldKey extends EventFields {
  direction: string;
  handler: string;
  attempts: number;
  last_error: string;
  age?: string;
  due_at?: string;
}

interface Entry extends EventFields {
  service: string;
  direction: string;
  state: string;
  stored_at: string;
  occurred_at?: string;
  correlation_id: string;
  causation_id: string;
  traceparent: string;
  target_consumer: string;
  version: number;
  partition?: number;
  offset?: string;
  handlings: Handling[];
  payload?: string;
  payload_bytes?: string;
  payload_size: number;
  headers: { name: string; value?: string }[];
}

interface Handling {
  handler: string;
  state: string;
  attempts: number;
  last_error: string;
  finished_at?: string;
  due_at?: string;
  reason: string;
}

interface JourneyNode extends EventFields {
  depth: number;
  hops: Hop[];
}

interface TimedStep {
  state: string;
  started_at?: string;
  took?: string;
}

interface Hop extends TimedStep {
  service: string;
  stage: string;
  handler: string;
  attempts: number;
  last_error: string;
  timed_attempts: (TimedStep & { number: number })[];
}

interface DeadLetter extends EventFields {
  dead_letter: string;
  handler: string;
  reason: string;
  error: string;
  attempts: number;
  failed_at: string;
  replayed_at?: string;
  discarded_at?: string;
  erased: boolean;
}

interface DeadLetterGroup {
  direction: string;
  type: string;
  reason: string;
  count: number;
  pending: number;
  first_failed_at: string;
  last_failed_at: string;
  handlers: string[];
  last_error: string;
}

interface ChangeResponse {
  affected: number;
  summary: string;
  details: string[];
}

interface AuditRow {
  at: string;
  action: string;
  request: string;
  dry_run: boolean;
  by: string;
  why: string;
  affected: number;
}
