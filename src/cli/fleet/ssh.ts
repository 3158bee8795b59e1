// scripts/lab/nas.ts imports the function by this path and name.
export { shellQuote as quoted } from '../../app/fleet/ssh.ts';
