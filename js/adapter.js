// Lets `inspect-receipts conformance run --exec` test verify.js. docs/conformance.md has the protocol.
import { createInterface } from "node:readline";
import { Refusal, canonical, didDocument, parse, pinned, verify, verifyScore } from "./verify.js";

/**
 * @typedef {object} Request
 * @property {string} op
 * @property {import("./verify.js").Form} form
 * @property {string} [json]
 * @property {string} [receipt]
 * @property {string} [content]
 * @property {string[]} [keys]
 * @property {string[]} [documents]
 * @property {boolean} [integrity_only]
 * @property {string} [now]
 */

/** @type {(base64?: string) => Buffer} */
const bytes = (base64 = "") => Buffer.from(base64, "base64");

/** @type {(request: Request) => Promise<object>} */
async function answer({ op, form, json, receipt, content, keys = [], documents = [], integrity_only, now }) {
  const policy = {
    trust: [...keys.map((key) => pinned(key)), ...documents.map((document) => didDocument(bytes(document)))],
    integrityOnly: integrity_only,
    now: now ? new Date(now) : undefined,
  };
  switch (op) {
    case "canonicalize":
      return { bytes: canonical(parse(bytes(json)), form).toString("base64") };
    case "verify":
      return verify(bytes(receipt), policy);
    case "verify-score": {
      const { contentMatches, signatureHolds, ...result } = await verifyScore(bytes(receipt), bytes(content), policy);
      return { ...result, hash_ok: contentMatches, signature_ok: signatureHolds };
    }
    default:
      throw new Error(`unknown operation ${op}`);
  }
}

const groups = ["canonical", "verification", "did", "compact", "score"];
console.log(JSON.stringify({ protocol: 1, name: "inspect-receipts verify.js", groups, reasons: true }));

for await (const line of createInterface({ input: process.stdin })) {
  const reply = await answer(JSON.parse(line)).catch((error) => {
    // A fault of ours must crash, so that the suite cannot take it for a rejection.
    if (!(error instanceof Refusal)) throw error;
    return { error: error.message };
  });
  console.log(JSON.stringify(reply));
}
