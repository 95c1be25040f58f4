// Subscriptions by regular expression: RE2 syntax, matched against the whole name in linear time, as Kafka does.
import { createRequire } from "node:module";

/** Loaded on first use, because few runs subscribe by regular expression. */
function engine(): typeof import("re2js") {
  return createRequire(import.meta.url)("re2js");
}

export function topicMatcher(regex: string): (topic: string) => boolean {
  const pattern = engine().RE2JS.compile(regex);
  return (topic) => pattern.matches(topic);
}

/** Unlike a subscription, this matches if the expression is found anywhere in the text. */
export function textSearcher(regex: string): (text: string) => boolean {
  const pattern = engine().RE2JS.compile(regex);
  return (text) => pattern.matcher(text).find();
}

/** What is wrong with the expression, or null. */
export function regexError(regex: string): string | null {
  try {
    topicMatcher(regex);
    return null;
  } catch (error) {
    if (error instanceof engine().RE2JSSyntaxException) return error.getDescription();
    throw error;
  }
}
