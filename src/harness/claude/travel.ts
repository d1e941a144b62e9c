import type { StoreTravel } from "../StoreTravel.ts"

export const travel: StoreTravel = {}
