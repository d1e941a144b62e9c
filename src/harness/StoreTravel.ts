export type StoreTravel = Record<string, never>
