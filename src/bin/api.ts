import { serveUseCases } from '../app/api/use-cases.ts';

serveUseCases();
