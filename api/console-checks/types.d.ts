// The types that the console's JSDoc comments name. `Rest.Service` and its like are the API's own.

import * as Generated from "../../build/console-api";
import type * as Client from "../evenwire_api/console/static/lib/api.js";

type Paths = Generated.paths;
/** `/v1/services/{service_id}` becomes `services/${string}`. */
type Pattern<Path> = Path extends `/v1/${infer Rest}`
  ? Pattern<Rest>
  : Path extends `${infer Head}{${string}}${infer Tail}`
    ? `${Head}${string}${Pattern<Tail>}`
    : Path;
/** Both directions are compared, since `services/${string}` also matches every longer path. */
type Operation<Path, Method extends Verb> = {
  [Key in keyof Paths]: [Path, Pattern<Key>] extends [Pattern<Key>, Path]
    ? Paths[Key][Method]
    : never;
}[keyof Paths];
type Verb = "get" | "post" | "put" | "patch" | "delete";
type Json<Message> = Message extends { content: { "application/json": infer Body } } ? Body : never;
type Part<Whole, Name> = Whole[Name & keyof Whole];
/** The generated types require every field that has a default, and a request need not. */
type Optional<T> = { [Name in keyof T]?: Optional<T[Name]> };

declare global {
  export import Rest = Generated;

  type Path = Pattern<keyof Paths>;
  type Query<P, M extends Verb = "get"> = Part<Part<Operation<P, M>, "parameters">, "query">;
  type Sent<P, M extends Verb> = Optional<Json<Part<Operation<P, M>, "requestBody">>>;
  type Answer<P, M extends Verb = "get"> = Json<
    Part<Part<Operation<P, M>, "responses">, 200 | 201 | 202>
  >;
  type Item<P> = Part<Part<Answer<P>, "items">, number>;
  type Api = Client.Api;

  /** What an element can hold. Booleans, null and undefined are left out. */
  type Child = Node | string | number | boolean | null | undefined | Child[];
  type Attributes = Record<string, Child | ((event: DragEvent) => unknown)>;
  type Tag<Selector> = Selector extends `${infer Name}.${string}` ? Name : Selector;
  type Maker<Tags> = <Selector extends string>(
    selector: Selector,
    first?: Attributes | Child,
    ...children: Child[]
  ) => Part<Tags, Tag<Selector>> & Element;
  type Fields = Record<string, string | number | boolean | null | undefined>;
  type Tone = "good" | "warn" | "bad" | "plain";
  type Cell<T> = (item: T) => Child;
  type Columns<T> = Record<string, Cell<T> & { numeric?: boolean }>;
  type Reloadable = HTMLElement & Record<"reload" | "loaded", () => Promise<void>>;
  type Wrap = (...content: Child[]) => Child;
  type Titled = (title: string, ...content: Child[]) => Child;
  /** An option's value and its text. */
  type Choice = (string | number)[];
  type Slice<T> = { items: T[]; next_cursor: string | null };
  type Show<T> = (items: T[]) => Child | Promise<Child>;
  type Callback = () => unknown;
  /** What a button does. It shows its progress or its result in `outcome`. */
  type Act = (outcome: HTMLElement) => Promise<void>;

  /** An operator's `tenantId` is the tenant that it acts for. */
  type Session = {
    token: string;
    role: string;
    tenantId: string | null;
    tenantName?: string | null;
  };
  type Context = Pick<Session, "role" | "tenantId"> & {
    api: Api;
    id: string;
    query: URLSearchParams;
    refresh: Callback;
  };
  type Page = (context: Context) => Promise<Child>;
  type Section = {
    name: string;
    home: string;
    roles: string[];
    ofTenant?: boolean;
    /** The path of each page that is offered above the others, by its name. */
    tabs?: Record<string, string>;
    /** The role that is not offered a tab, by the tab's path. */
    barred?: Record<string, string>;
    pages: Record<string, Page>;
  };
  type Header = {
    content: Child;
    mark(current?: Section): void;
    name(tenants: { id: string; name: string }[], chosenId: string | null): void;
  };
  /** A field of a request, as the generated `contract.js` has it. */
  type ContractField = {
    type?: string;
    format?: string;
    enum?: (string | number)[];
    minimum?: number;
    maximum?: number;
    maxLength?: number;
    pattern?: string;
    default?: unknown;
    /** The type of an array's items. */
    items?: string;
    /** The pattern, in words. */
    form?: string;
    required?: boolean;
    help?: string;
  };
  type Route = { section: Section; page: Page; id: string };

  type LoadedHost = Rest.Host & { load: Rest.HostLoad; concerns: Rest.Concern[] };
  type Resource = "cpus" | "memory_mb" | "cells_per_second";
  type Namer = (instanceId: string) => Promise<string>;
  type Placed = { name: string; replicas: Rest.Replica[] };
  type Fleet = { api: Api; hostOf: Map<string, LoadedHost>; nameOf: Namer };
  /** A file of a site, by its path from the site's top. */
  type SiteFile = { path: string; file: File };
  type Period = "hour" | "day" | "month";
  type Grouping = "tenant" | "service";
  /** What the billing page shows. `month` counts only when `period` is the day. */
  /** Whole hours, as `toISOString` writes them. `end` is the first that is left out. */
  type Span = { start: string; end: string };
  type BillingView = Partial<Span> & {
    period: Period | "chosen";
    month: string;
    by: Grouping;
    tenant?: string | null;
    service?: string;
  };
  type Kind = "payload" | "padding" | "held" | "other";
  type Totals = Record<Kind | "wire" | "exchanges", number> & {
    overhead: number | null;
    /** The cost in each currency. */
    costs: Map<string, number>;
  };

  type Numeric = (value: number) => number;
  type Format = (value: number) => string;
  type Scale = { format: Format; share: Numeric; ticks(most: number): number[] };
  type Axes = {
    label: string;
    height?: number;
    x: Scale;
    xTitle: string;
    y?: Scale;
    yTitle: string;
  };
  /** A chart's edges, and its scales as functions to pixels. */
  type Area = Record<"top" | "bottom" | "left" | "right", number> & { x: Numeric; y: Numeric };
  type Trace = Rest.AuditTrace & { colour: string };
}
