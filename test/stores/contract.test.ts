import { eachStore } from '../support/stores.ts';
import { storeContract } from './contract.ts';

eachStore('the store contract', storeContract);
