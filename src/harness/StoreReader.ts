export type StoreReader = Record<string, never>
