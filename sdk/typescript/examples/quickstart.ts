import { createSandbox } from "@emberbox/sdk";

await using sandbox = await createSandbox();
const { stdout } = await sandbox.run("uname -s");
console.log(stdout);

await sandbox.files.write("notes.txt", "written before the fork");
await using copy = await sandbox.fork();
console.log(await copy.files.readText("notes.txt"));
