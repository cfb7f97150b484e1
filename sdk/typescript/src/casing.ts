type CamelKey<Key> = Key extends `${infer Head}_${infer Tail}` ? `${Head}${Capitalize<CamelKey<Tail>>}` : Key;

/** A shape of the API, with its fields in camel case. */
export type Camel<T> = T extends (infer Item)[] ? Camel<Item>[] : T extends object ? { [Key in keyof T as CamelKey<Key>]: Camel<T[Key]> } : T;

// Under these, the keys are the user's own.
const verbatim = new Set(["metadata", "headers", "env", "input"]);
// So they are under these, unless the value is a list.
const verbatimMaps = new Set(["args", "secrets"]);

const isVerbatim = (key: string, value: unknown): boolean => verbatim.has(key) || (verbatimMaps.has(key) && !Array.isArray(value));

function rename(value: unknown, name: (key: string) => string): unknown {
  if (Array.isArray(value)) return value.map((item) => rename(item, name));
  if (typeof value !== "object" || value === null || value instanceof Date) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [name(key), isVerbatim(key, inner) ? inner : rename(inner, name)]));
}

export const camel = <T>(value: T): Camel<T> => rename(value, (key) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase())) as Camel<T>;

export const snake = <T>(value: Camel<T>): T => rename(value, (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)) as T;
