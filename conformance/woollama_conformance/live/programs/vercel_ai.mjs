// Asks each question in turn with the Vercel AI SDK, and prints the answers. Arguments: MODEL QUESTION...
import { readFile } from "node:fs/promises";
import { openai } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [model, ...questions] = process.argv.slice(2);
const read_note = tool({
  description: "Read the note.",
  inputSchema: z.object({ name: z.string() }),
  execute: ({ name }) => (name === "note.txt" ? readFile(name, "utf8") : "There is no such note."),
});

const messages = [];
for (const question of questions) {
  messages.push({ role: "user", content: question });
  const result = streamText({
    model: openai(model),
    messages,
    tools: { read_note },
    stopWhen: stepCountIs(5),
    onError: ({ error }) => {
      console.error(String(error?.message ?? JSON.stringify(error)).replace(/\s+/g, " "));
      process.exit(1);
    },
  });
  console.log(await result.text);
  messages.push(...(await result.responseMessages));
}
