// The consent that a machine holds, and how time changes it.
import type { ConsentStatus, Surface } from "./consent.ts"
import { surfaces } from "./surfaces.ts"

export interface Grants {
  readonly grantedAt: number | null
  /** A null `expiresAt` lasts until it is revoked. */
  readonly screen: { readonly expiresAt: number | null } | null
  readonly control: { readonly expiresAt: number | null } | null
}

export interface MachineState {
  /** Null while consent is not required. */
  readonly enrolment: { readonly team: string | null } | null
  readonly grants: Grants
}

export const noGrants: Grants = { grantedAt: null, screen: null, control: null }

export const without = (grants: Grants, withdrawn: ReadonlyArray<Surface>): Grants => ({
  ...grants,
  ...Object.fromEntries(withdrawn.map((surface) => [surface, null])),
})

export const lapsed = (grants: Grants, now: number): ReadonlyArray<Surface> =>
  surfaces.filter((surface) => (grants[surface]?.expiresAt ?? Infinity) <= now)

export const nextExpiry = (grants: Grants): number =>
  Math.min(...surfaces.map((surface) => grants[surface]?.expiresAt ?? Infinity))

/** Time is checked here, so that an expiry never waits for a timer. */
export function describeGrants(
  { enrolment, grants }: MachineState,
  now: number,
): Pick<ConsentStatus, "consentRequired" | "consent" | "team" | "expiresAt"> {
  const { screen, control, grantedAt } = without(grants, lapsed(grants, now))
  return {
    consentRequired: enrolment !== null,
    consent: {
      screen: screen === null ? "none" : "granted",
      control: control === null ? "none" : "granted",
      ...(grantedAt === null ? {} : { grantedAt: String(grantedAt) }),
    },
    team: enrolment?.team ?? null,
    expiresAt: { screen: screen?.expiresAt ?? null, control: control?.expiresAt ?? null },
  }
}
