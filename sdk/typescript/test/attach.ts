import { connectSandbox } from "@emberbox/sdk";

const [sandbox, id, offset] = process.argv.slice(2) as [string, string, string];
const run = connectSandbox(sandbox).attach<"command">(id, { offset: Number(offset) });
await run.write("from elsewhere\n");
for await (const { text } of run) process.stdout.write(text);
process.exitCode = (await run).exitCode;
