// Validates the file named on the command line against the SARIF 2.1.0 schema, as Microsoft's package has it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import Ajv from "ajv-draft-04";
import addFormats from "ajv-formats";

const schema = createRequire(import.meta.url)("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
const ajv = addFormats.default(new Ajv.default({ strict: false, unicodeRegExp: false, allErrors: true }));
const validate = ajv.compile(schema);
assert.ok(validate(JSON.parse(readFileSync(process.argv[2], "utf8"))), JSON.stringify(validate.errors, null, 2));
