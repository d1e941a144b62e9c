import type { StoreReader } from "../StoreReader.ts"

export const reader: StoreReader = {}
