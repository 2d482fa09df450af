/**
 * For the process that runs the service. V8 sizes its heap by the machine's memory, and on a large machine
 * would keep several times what the service holds. It reads these only as it starts.
 */
export const SERVICE_FLAGS = ['--max-semi-space-size=8', '--heap-growing-percent=50'];
