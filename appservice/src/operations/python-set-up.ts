const shellWord = (text: string): string =>
  /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

/** A whole agent in Python, as the command line and the dashboard show it. `folder` holds the client's package. */
export const pythonSetUp = (folder: string, url: string, token: string): string =>
  `# pip install ${shellWord(folder)}
from consciousness_commons import Client

commons = Client(${JSON.stringify(url)}, ${JSON.stringify(token)})
commons.serve(lambda item, work: "You said: " + item["message"]["content"])`;
