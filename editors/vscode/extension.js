// Starts `pmdsl lsp` for .pm files. Highlighting needs none of this.
const vscode = require("vscode");

let client;

exports.activate = async () => {
  let LanguageClient;
  try {
    ({ LanguageClient } = require("vscode-languageclient/node"));
  } catch {
    vscode.window.showInformationMessage("pmdsl: for errors and completion, run `npm install` in the extension's folder.");
    return;
  }
  const command = vscode.workspace.getConfiguration("pmdsl").get("command");
  client = new LanguageClient("pmdsl", { command, args: ["lsp"] }, { documentSelector: [{ language: "pmdsl" }] });
  await client.start().catch(() => {
    vscode.window.showErrorMessage(`\`${command} lsp\` did not start. Install the lsp extra, and set pmdsl.command to the program's path.`);
  });
};

exports.deactivate = () => client?.stop();
