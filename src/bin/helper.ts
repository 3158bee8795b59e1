import { serveHelper } from '../app/isolated/helper.ts';

serveHelper();
