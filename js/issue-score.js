// Issues score receipts. It is apart from verify.js so that the verifier never handles a secret.
import { randomUUID } from "node:crypto";
import { signAsync } from "@noble/ed25519";
import { digest, scoreBytes } from "./verify.js";

/**
 * Signs "this content got this score under this rubric". Save the result with JSON.stringify.
 * @param {Uint8Array} content The exact bytes that were scored.
 * @param {{score: number, rubricVersion: string, seed: Uint8Array}} claim The seed is the 32-byte private key.
 */
export async function issueScore(content, { score, rubricVersion, seed }) {
  if (!Number.isInteger(score) || score < 0 || score > 100) {
    throw new RangeError("score must be a whole number from 0 to 100");
  }
  if (typeof rubricVersion !== "string" || !rubricVersion || !rubricVersion.isWellFormed()) {
    throw new TypeError("rubricVersion must be a string that is not empty and has no lone surrogate");
  }
  const signed = {
    content_hash: digest(content),
    receipt_id: randomUUID(),
    rubric_version: rubricVersion,
    score,
    timestamp: new Date().toISOString(),
  };
  return { ...signed, signature: Buffer.from(await signAsync(scoreBytes(signed), seed)).toString("hex") };
}
