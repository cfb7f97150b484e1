// The official TypeScript client, worked by a test: a line of JSON in for each call of one of its methods, and a line out.
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { url, headers, command, args, env, mode, timeout } = JSON.parse(process.argv[2]);
const client = new Client({ name: "tests", version: "1" }, { versionNegotiation: { mode } });
const transport = url ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }) : new StdioClientTransport({ command, args, env });

const methods = {
  connect: async () => {
    await client.connect(transport, { timeout });
    return { ...client.getServerVersion(), instructions: client.getInstructions() };
  },
  listTools: () => client.listTools({}, { timeout }),
  callTool: (params) => client.callTool(params, { timeout }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { method, params } = JSON.parse(line);
  const answer = await methods[method](params).then(
    (result) => ({ result }),
    (error) => ({ thrown: `${error}` }),
  );
  console.log(JSON.stringify(answer));
}
await client.close();
