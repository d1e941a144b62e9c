// Fields that many methods share.
import * as Schema from "effect/Schema"

export const Empty = Schema.Struct({}).annotations({ jsonSchema: { type: "object" } })

/** `_meta.acpmux`, where a standard method carries our additions. */
export const extension = <Fields extends Schema.Struct.Fields>(fields: Fields) =>
  Schema.optionalWith(Schema.Struct({ acpmux: Schema.optionalWith(Schema.Struct(fields), { nullable: true }) }), {
    nullable: true,
  })

export const session = {
  sessionId: Schema.NonEmptyString.annotations({ description: "An id, a name, or a unique prefix of either" }),
}
