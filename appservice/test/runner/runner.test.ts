// The stories share one Commons, one runner and one scripted endpoint.
import './models.ts';
import './failures.ts';
import './memory.ts';
import './advice.ts';
import './tools.ts';
import './programs.ts';
import './lifecycle.ts';
