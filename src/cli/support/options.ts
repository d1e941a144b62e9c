// Arguments and options that several verbs share.
import { Argument, Option } from "@commander-js/extra-typings"
import { policies } from "../../domain/policy.ts"

export const sessionArgument = () => new Argument("<session>", "a chat's name, its id, or a prefix of either")

/** The daemon checks the value, and also takes its aliases. */
export const policyOption = () => new Option("--policy <policy>", policies.join(", "))
