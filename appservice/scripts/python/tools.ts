// The pinned Python tools. Each is installed into the tool cache when it is first asked for.
import { fromPyPi } from '../../test/support/find-tools.ts';

export const findTypeGenerator = () => fromPyPi('datamodel-codegen', 'datamodel-code-generator', '0.118.0');
export const findRuff = () => fromPyPi('ruff', 'ruff', '0.17.8');
export const findMypy = () => fromPyPi('mypy', 'mypy', '2.5.0');

/** Has what the Python client needs to be built and run, and the framework of its example. */
export const findPythonForClient = () =>
  fromPyPi(
    'python',
    'pydantic-ai-slim[openai]',
    '2.85.0',
    'httpx==0.29.0',
    'websockets==17.4',
    'flit_core==4.2.0',
  );
