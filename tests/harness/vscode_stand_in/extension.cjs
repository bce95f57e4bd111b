// Takes the place of Copilot Chat, which needs a login: an agent loop on the scripted model.
// It also lets the test run the commands that a person would pick from a menu.
"use strict";

const fs = require("node:fs");
const http = require("node:http");
const path = require("node:path");
const vscode = require("vscode");

const histories = new Map();
const running = new Set();

async function askModel(sessionId, messages, signal) {
  const tools = vscode.lm.tools.map(({ name }) => ({ function: { name } }));
  const response = await fetch(`${process.env.STAND_IN_MODEL}/v1/chat/completions`, {
    method: "POST",
    headers: { "x-session-id": sessionId },
    body: JSON.stringify({ stream: true, messages, tools }),
    signal,
  });
  const chunks = [...(await response.text()).matchAll(/^data: (\{.*)$/gm)];
  return chunks.map(([, data]) => JSON.parse(data).choices[0].delta).findLast((delta) => delta.role);
}

async function answer(request, stream, token) {
  const stop = new AbortController();
  token.onCancellationRequested(() => stop.abort());
  const messages = histories.get(request.sessionId) ?? [];
  histories.set(request.sessionId, messages);
  messages.push({ role: "user", content: request.prompt });
  for (;;) {
    const said = await askModel(request.sessionId, messages, stop.signal);
    messages.push(said);
    if (!said.tool_calls) return void stream.markdown(said.content);
    const [{ id, function: call }] = said.tool_calls;
    const { toolInvocationToken, id: chatRequestId } = request;
    const options = { input: JSON.parse(call.arguments), toolInvocationToken, chatRequestId };
    const result = await vscode.lm.invokeTool(call.name, options, token);
    const text = result.content.map((part) => part.value ?? "").join("\n");
    messages.push({ role: "tool", tool_call_id: id, content: text });
  }
}

const controls = {
  command: (name, ...args) => vscode.commands.executeCommand(name, ...args).then(() => null),
  open: (uri) => controls.command("vscode.open", vscode.Uri.parse(uri), { preview: false }),
  tabs: () => vscode.window.tabGroups.all.flatMap((group) => group.tabs.map((tab) => tab.label)),
  text: () => vscode.window.activeTextEditor?.document.getText(),
  running: () => [...running],
};

async function control(request, response) {
  const [name, ...args] = JSON.parse(Buffer.concat(await request.toArray()));
  try {
    response.end(JSON.stringify((await controls[name](...args)) ?? null));
  } catch (error) {
    response.writeHead(500, String(error).replace(/[^ -~]/g, " ")).end();
  }
}

exports.activate = () => {
  const model = { id: "m", name: "Scripted", family: "m", version: "1", maxInputTokens: 1e7, maxOutputTokens: 1e4 };
  vscode.lm.registerLanguageModelChatProvider("stand-in", {
    provideLanguageModelChatInformation: () => [
      { ...model, isDefault: true, isUserSelectable: true, capabilities: { toolCalling: true } },
    ],
    provideLanguageModelChatResponse: async () => {},
    provideTokenCount: async () => 1,
  });
  vscode.chat.createChatParticipant("stand-in.agent", (request, _context, stream, token) => {
    running.add(request.sessionId);
    return answer(request, stream, token).finally(() => running.delete(request.sessionId));
  });
  vscode.lm.registerTool("guarded_tool", {
    prepareInvocation: () => ({ confirmationMessages: { title: "Run the guarded tool?", message: "It asks first." } }),
    invoke: () => new vscode.LanguageModelToolResult([new vscode.LanguageModelTextPart("approved")]),
  });
  // Until some extension asks for the model, the first request fails.
  vscode.lm.selectChatModels({ vendor: "stand-in" }).then(() => {
    const server = http.createServer(control).listen(0, "127.0.0.1", () => {
      fs.writeFileSync(path.join(process.env.TMPDIR, `stand-in-${server.address().port}.port`), "");
    });
  });
};
