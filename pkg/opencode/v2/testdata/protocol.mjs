// Prints the API document of the @opencode/protocol that is installed beside this
// file, with two more keys: the schema of each event by its type, and that of a goal.
import { ClientApi } from "@opencode/protocol/client"
import { OpenCodeEvent } from "@opencode/protocol/groups/event"
import { Goal } from "@opencode/schema/goal"
import { Schema } from "effect"
import { OpenApi } from "effect/http-api"

const document = OpenApi.fromApi(ClientApi)
const schemas = document.components.schemas
const reference = "#/components/schemas/"

// add puts a schema's definitions among the document's, under names that start with prefix.
function add(prefix, source) {
  const text = JSON.stringify(Schema.toJsonSchemaDocument(source)).replaceAll("#/$defs/", reference + prefix)
  const { schema, definitions } = JSON.parse(text)
  for (const [name, definition] of Object.entries(definitions)) schemas[prefix + name] = definition
  return resolve(schema)
}

function resolve(schema) {
  return schema.$ref ? resolve(schemas[schema.$ref.slice(reference.length)]) : schema
}

const events = {}
for (const event of add("event:", OpenCodeEvent).anyOf.map(resolve)) {
  for (const type of resolve(event.properties.type).enum ?? []) events[type] = event
}
const goal = add("goal:", Goal.State)
for (const name of Object.keys(Goal.Definition.events)) {
  events[`rpc.${Goal.Definition.id}.${name}`] = { properties: { data: add(`${name}:`, Goal.Definition.events[name].schema) } }
}
console.log(JSON.stringify({ ...document, events, goal }))
